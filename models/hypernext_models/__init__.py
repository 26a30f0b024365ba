"""The torch modules: three encoders and the blend. No I/O."""
