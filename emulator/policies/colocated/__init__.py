"""Training policies for a cluster that also serves requests (DeepBoot: Chen et al., TPDS 2023)."""

POLICIES = {
    "deepboot": "deepboot:DeepBoot",
    "afs": "afs:Afs",
    "aryl": "aryl:Aryl",
}
