"""Reading and writing video with FFmpeg."""
