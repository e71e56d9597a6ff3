"""Stock MicroPython, reached over its raw REPL."""
