apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: true
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: kubemoor-scheduler
# The scheduler samples nodes before it asks the extender, and a sample can miss a rare architecture.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: kubemoor
    pluginConfig:
      # Preemption samples too.
      - name: DefaultPreemption
        args:
          minCandidateNodesPercentage: 100
extenders:
  - urlPrefix: http://127.0.0.1:8888/scheduler
    filterVerb: predicates/arch
    prioritizeVerb: priorities/arch
    preemptVerb: preemption
    weight: 5
    nodeCacheCapable: true
    ignorable: false
