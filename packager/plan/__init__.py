"""From a graph to layers, a schedule and a place in the arena for every buffer. docs/planning.md tells the story."""
