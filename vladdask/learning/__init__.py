"""The linear SVM, RLPI and the baselines, from arrays to arrays."""
