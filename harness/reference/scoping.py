scope=None
