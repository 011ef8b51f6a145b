def drawing(function):
    return None
