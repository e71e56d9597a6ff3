"""Samples and class names, from the user's files to a model's inputs. docs/samples.md states each rule.

A source passes through these steps, which loading.py puts together:

    sources.py         picks the reader: named_arrays.py, csv_samples.py, pictures.py or sounds.py
    recordings.py      cuts a recording into windows, and recording_folders.py reads a folder of them
    stacks.py          checks their shapes, and cuts them into samples
    values.py          turns their values into what an input takes
    scoring_rules.py   decides how the labels are compared with the outputs, which scoring.py then does

Each question has one rule, and what a rule leaves open is refused. No reader tries one meaning after another.
A new kind of file needs a reader and a line in sources.py; folders.py gives it folders of classes.
"""
