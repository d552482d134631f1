"""From a dispatch packet to waves that are ready to run."""
