"""How pairun's processes talk: the reactor, the channel and its messages."""
