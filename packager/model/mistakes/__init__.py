"""Why a model gets labelled samples wrong. A model's file does not say how it was trained, but its answers can.

Where the accuracy is poor, each usual mistake is undone in turn, and the one whose undoing clearly helps is named.

| Module | Holds |
|---|---|
| `evidence` | The samples that are tried, and what counts as clearly better |
| `label_order` | Labels in another order than the model's classes |
| `pictures` | Pictures that are scaled, normalized or ordered otherwise than in training |
| `readings` | A sensor's columns in another order or unit |
| `diagnosis` | The warning, from all of those |
| `calibration` | The same for calibration samples, where they have labels |
"""
