"""The kinds of job. A folder holds all that one kind owns, and its `register` lists that."""
