"""Serves a folder of models on Ray Serve: `python -m opweave.serve FOLDER`.

`opweave.serve.cluster` has the parts that other programs on Ray can use.
"""
