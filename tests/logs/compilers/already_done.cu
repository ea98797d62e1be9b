int a = already_done;
