"""The methods of the two papers, one a file. Importing this package loads none of them."""

RECORD_FEATURES = ("r0", "x0", "r1", "x1", "power", "v_max", "v_min", "v_avg")
"""The second paper's features: the keys of `MeterRecord.features` that its methods read."""
