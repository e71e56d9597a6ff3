"""Samples and class names, from the user's files to a model's inputs. docs/samples.md states each rule.

    sources.py   picks the reader: named_arrays.py, csv_file.py or images.py. Each gives `SampleArrays`
    values.py    turns what a reader found into what an input takes
    scoring.py   compares outputs with labels
    loader.py    puts these together, and hands out batches

Each question has one rule, and what a rule leaves open is refused. No reader tries one meaning after another.
"""
