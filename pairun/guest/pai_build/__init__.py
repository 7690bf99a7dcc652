"""What only PAI's own build of TensorFlow has, where stock TensorFlow can give the same result."""
