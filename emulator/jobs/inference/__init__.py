"""Inference requests, served by cached pods beside training (DeepBoot: Chen et al., TPDS 2023)."""

from emulator.jobs.inference.kind import Inference

KIND = Inference
