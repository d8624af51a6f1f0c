"""Where jobs come from: seeded generators and trace readers."""
