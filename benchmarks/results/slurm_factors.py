def rows(folder):
    return []
