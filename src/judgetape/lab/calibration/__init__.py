"""`calibrate`: the simulated judges that could have given some verdicts."""
