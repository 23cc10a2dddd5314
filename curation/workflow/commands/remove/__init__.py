"""Taking removed samples out of everything that a workspace has stored.

Outputs are filtered, not made again, so this needs none of the sources' files. Each module here
knows one kind of output, and has a function `forget`.
"""
