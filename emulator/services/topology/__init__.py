"""The network: jobs that share links, and the levels that they insist on."""
