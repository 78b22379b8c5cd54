//! Opening the files that users name.
