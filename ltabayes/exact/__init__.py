"""What can be computed exactly at given parameters: forward-backward, Viterbi and EM."""
