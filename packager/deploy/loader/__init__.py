"""The client of the bare-metal loader. docs/protocol.md describes what goes over the wire."""
