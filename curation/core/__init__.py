"""What every other room shares: the schema, pictures, framing, files and errors."""
