//! Everything that is known about one protein.
