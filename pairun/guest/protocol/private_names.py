"""The names that only PAI's build of TensorFlow has. The scan of a job's code reads them too."""

# The module that would hold a name, its pattern, and what to use in its place.
PRIVATE_NAMES = (
    ("tf", r"trans_csv_\w+", "Use tf.decode_csv or tf.string_split."),
    ("tf", "get_embedding_variable", "Use tf.get_variable, and hash the ids into its rows."),
    ("tf.train", "AdamAsyncOptimizer", "Use tf.train.AdamOptimizer."),
    ("tf.train", "AdagradDecayOptimizer", "Use tf.train.AdagradOptimizer."),
    ("tf.data", "FeatureTable", "Use tf.data.TableRecordDataset."),
    ("pai", "distribute", "Use a strategy of tf.distribute."),
    ("pai.data", "prefetch", "Use Dataset.prefetch."),
)
