//! Reads the files that people bring.
