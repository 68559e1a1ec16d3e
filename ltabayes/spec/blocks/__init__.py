"""The parts that a model is made of, in NumPy. A variant is one block, in one file."""
