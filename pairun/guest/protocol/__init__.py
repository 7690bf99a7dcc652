"""All of the guest that the host may import."""
