"""`use_cassette`: a user's own HTTP calls, recorded and replayed."""
