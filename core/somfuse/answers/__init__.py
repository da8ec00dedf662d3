"""The parts of a model that answer for rows: clusters, labels, anomalies, confidence and filled gaps."""
