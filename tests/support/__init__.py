"""What tests of several folders share. Each module's docstring says more.

To make a model      graphs/, networks, mixed_networks, single_layers, small_models, and plans for unusual plans
To run an image      host (under sanitizers), c_api (through ctypes), bare (on an emulated core), trials (in bulk)
To have a board      boards, micropython, and command for the `mcupack` command itself
To judge a result    oracles, corpus
To break something   images, broken_runtime
To need something    outside for a program or a module, corpus for the shared files, generated for a framework's files
To save time         speed, which leaves some of a test's cases to CI
"""
