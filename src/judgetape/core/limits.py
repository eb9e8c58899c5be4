"""Input past these limits is refused. Each lies well above real use."""

MB = 1024 * 1024

LINE_BYTES = 32 * MB
"""One comparison, table row or recorded call. A million-token prompt is about 4 MB."""

SETTINGS_BYTES = 1 * MB
"""A study, protocol or preset file."""

DECOMPRESSED_BYTES = 2048 * MB
"""One data file or table, once unpacked. HelpSteer3's largest is about 400 MB."""

CASSETTE_FILE_BYTES = 512 * MB
"""One compressed cassette file, once unpacked. Those that we write stay under 50 MB."""

NESTING = 64
"""Levels of lists and objects within a comparison or a request."""

SCHEMA_NESTING = 10
"""Levels of a reply schema, which is OpenAI's limit too."""

COMPARISONS = 1_000_000
"""In one study or file."""

STAGES = 32
"""In one protocol."""

ASKS = 100
"""In one judgment of a protocol in Python. It ends a loop that would ask for ever."""

GRID_POINTS = 100_000
"""In one sweep."""
