"""Schedulers that were written for Batsim 4, with the bridge in the place of Batsim."""
