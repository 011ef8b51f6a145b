"""What several tests share: programs, references, the table of op cases, and released artefacts."""
