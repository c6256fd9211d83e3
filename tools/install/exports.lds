{
  global: kiln_*; _ZN4kiln*; _ZNK4kiln*;
  local: *;
};
