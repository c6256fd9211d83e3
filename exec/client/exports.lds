{
  global: kiln_client_*;
  local: *;
};
