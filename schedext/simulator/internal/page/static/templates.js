// Each template is given a function that finds an unused name.
const pod =
  (image, more = '') =>
  (free) => `apiVersion: v1
kind: Pod
metadata:
  name: ${free('pod')}
spec:${more}
  containers:
    - name: app
      image: registry.example/${image}
      resources:
        requests: {cpu: 500m, memory: 512Mi}
`;

const node =
  (arch, more = '') =>
  (free) => `apiVersion: v1
kind: Node
metadata:
  name: ${free(arch)}
  labels: {kubernetes.io/os: linux, kubernetes.io/arch: ${arch}}${more}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
`;

export const podTemplates = {
  'Runs on both': pod('shop/web:1'),
  'amd64 only': pod('shop/legacy:1'),
  'arm64 only': pod('shop/encoder:1'),
  'High priority': pod('shop/web:1', '\n  priority: 1000'),
  Deployment: (free) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${free('app')}
spec:
  replicas: 5
  template:
    spec:
      containers:
        - name: app
          image: registry.example/shop/web:1
          resources:
            requests: {cpu: 250m, memory: 256Mi}
`,
};

export const nodeTemplates = {
  arm64: node('arm64'),
  amd64: node('amd64'),
  Tainted: node('amd64', '\nspec:\n  taints: [{key: dedicated, value: batch, effect: NoSchedule}]'),
};
