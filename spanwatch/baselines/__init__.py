"""Networks that are trained end to end, as peers of the SVM pipeline. All need the `deep` extra.

Each takes RGB floats of 0 to 255. A detector returns boxes (N, B, 4) and chances (N, B, classes).
"""
