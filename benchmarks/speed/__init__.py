"""Speed and memory. `make bench` runs the `main()` of every module here."""
