"""Optional tables of a params file. The module `NAME` defines `[NAME]` by its `SECTION`."""
