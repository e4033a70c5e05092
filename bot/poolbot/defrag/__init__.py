"""Reading condor_defrag, previewing changes to it, making them and keeping them."""
