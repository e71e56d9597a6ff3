"""The benchmarks of docs/performance.md. Each runs as `python -m tools.benchmarks.NAME`; docs/benchmarks.md lists them.

The other modules serve those:

| Modules | Hold |
|---|---|
| `cases` | A model with its sample, generated or from a corpus |
| `network`, `architectures`, `heavy_layers`, `single_layers`, `twins` | The generated models |
| `measuring` | The counting of instructions and the timing of processes |
| `peer`, `outside` | Other projects' recorded figures, and their quantizers and runtimes |
| `command_line`, `results` | The shared arguments, and the tables and goals that are printed |
"""
