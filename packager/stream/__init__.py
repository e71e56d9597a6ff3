"""Streams: models that are given a sensor's readings as they come, and keep their own window. See docs/streams.md.

A stream is an ordinary graph with state. Its one input is the new steps of one run, which `push` fills.

    windows.py       how a model's input divides into steps
    graphs.py        puts the window, and any front end, before a network
    courses.py       which tensors move with the window
    incremental.py   another form of the graph, which computes only what new steps change
    reference.py     `push` on the host
"""
