"""The names of PAI's build of TensorFlow that pairun cannot supply. The scan of a job's code reads them too."""

# The module that would hold a name, its pattern, and what to use in its place.
PRIVATE_NAMES = (
    ("tf", "get_embedding_variable", "Use tf.get_variable, and hash the ids into its rows."),
    ("tf.data", "FeatureTable", "Use tf.data.TableRecordDataset."),
    ("pai", "distribute", "Use a strategy of tf.distribute."),
)
