- name: {name}
  source: {artifact}
  settings: {avoidTypes: []}
