"""What every package needs: errors, files, progress and the disk cache."""
