package consumer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/consumer"
	"github.com/kubemoor/kubemoor/consumer/consumertest"
)

func ExampleCluster() {
	ctx := context.Background()
	cluster := new(consumertest.Cluster)
	cluster.AddNode("worker", consumer.Amount{Millicores: 4000})
	c, err := consumer.New(cluster, cluster, consumer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	web, err := c.Create(ctx, consumer.Spec{Name: "web", Kind: consumer.Deployment, Replicas: 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(web.ConsumeCPU(ctx, 500), cluster.Usage("web"))
	fmt.Println(c.Close(ctx), cluster.Usage("web"))
	// Output:
	// <nil> [250m CPU, 0.0Mi 250m CPU, 0.0Mi]
	// <nil> []
}

func ExampleAgents() {
	ctx := context.Background()
	cluster := new(consumertest.Cluster)
	cluster.AddNode("worker", consumer.Amount{Millicores: 4000})
	service, err := cluster.Create(ctx, consumer.Spec{Name: "web", Kind: consumer.Deployment})
	if err != nil {
		log.Fatal(err)
	}
	var agents consumer.Agents = cluster
	fmt.Println(agents.Consume(ctx, service, consumer.Request{ID: "a", Resource: v1.ResourceMemory, Amount: 64 << 20, Duration: time.Minute}))
	// Output: web-00001 <nil>
}
