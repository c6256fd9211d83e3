{
  global: kiln_interpose_*;
  local: *;
};
