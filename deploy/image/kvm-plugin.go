// kvm-plugin is a Kubernetes device plugin. It offers the node's /dev/kvm as a resource, so that a
// pod which asks for that may open the device with no privilege. Any number can share the one
// device, so the count only bounds how many such pods a node takes.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"google.golang.org/grpc"
)

const (
	device   = "/dev/kvm"
	resource = "rvm.internal/kvm"
	folder   = "/var/lib/kubelet/device-plugins/"
	endpoint = "rvm-kvm.sock"
	patience = 5 * time.Second
)

// What we use of the kubelet's deviceplugin/v1beta1/api.proto, which Debian does not package.
type (
	registerRequest struct {
		empty
		Version      string `protobuf:"bytes,1,opt,name=version,proto3"`
		Endpoint     string `protobuf:"bytes,2,opt,name=endpoint,proto3"`
		ResourceName string `protobuf:"bytes,3,opt,name=resource_name,proto3"`
	}
	slot struct {
		empty
		ID     string `protobuf:"bytes,1,opt,name=ID,proto3"`
		Health string `protobuf:"bytes,2,opt,name=health,proto3"`
	}
	listResponse struct {
		empty
		Devices []*slot `protobuf:"bytes,1,rep,name=devices,proto3"`
	}
	allocateRequest struct {
		Containers []*empty `protobuf:"bytes,1,rep,name=container_requests,proto3"`
	}
	deviceSpec struct {
		empty
		ContainerPath string `protobuf:"bytes,1,opt,name=container_path,proto3"`
		HostPath      string `protobuf:"bytes,2,opt,name=host_path,proto3"`
		Permissions   string `protobuf:"bytes,3,opt,name=permissions,proto3"`
	}
	containerResponse struct {
		empty
		Devices []*deviceSpec `protobuf:"bytes,3,rep,name=devices,proto3"`
	}
	allocateResponse struct {
		empty
		Containers []*containerResponse `protobuf:"bytes,1,rep,name=container_responses,proto3"`
	}
)

// A message that is only sent gets the methods of proto.Message by embedding this one. The decoder
// allows no field without a tag, so one that is received has its own.
type empty struct{}

func (empty) Reset()         {}
func (empty) String() string { return "" }
func (empty) ProtoMessage()  {}

func (r *allocateRequest) Reset()       { *r = allocateRequest{} }
func (*allocateRequest) String() string { return "" }
func (*allocateRequest) ProtoMessage()  {}

type plugin struct{ count int }

func options(_ any, _ context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	return &empty{}, nil
}

func allocate(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var request allocateRequest
	if err := decode(&request); err != nil {
		return nil, err
	}
	kvm := []*deviceSpec{{ContainerPath: device, HostPath: device, Permissions: "rw"}}
	response := &allocateResponse{}
	for range request.Containers {
		response.Containers = append(response.Containers, &containerResponse{Devices: kvm})
	}
	return response, nil
}

// The kubelet withdraws the resource when this stream ends.
func listAndWatch(server any, stream grpc.ServerStream) error {
	list := &listResponse{}
	for i := 0; i < server.(plugin).count; i++ {
		list.Devices = append(list.Devices, &slot{ID: fmt.Sprint("kvm-", i), Health: "Healthy"})
	}
	if err := stream.SendMsg(list); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

var service = grpc.ServiceDesc{
	ServiceName: "v1beta1.DevicePlugin",
	HandlerType: (*any)(nil),
	Methods: []grpc.MethodDesc{
		{MethodName: "GetDevicePluginOptions", Handler: options},
		{MethodName: "Allocate", Handler: allocate},
	},
	Streams: []grpc.StreamDesc{{StreamName: "ListAndWatch", Handler: listAndWatch, ServerStreams: true}},
}

func register() error {
	deadline, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	kubelet, err := grpc.DialContext(deadline, "unix://"+folder+"kubelet.sock", grpc.WithInsecure())
	if err != nil {
		return err
	}
	defer kubelet.Close()
	request := &registerRequest{Version: "v1beta1", Endpoint: endpoint, ResourceName: resource}
	return kubelet.Invoke(deadline, "/v1beta1.Registration/Register", request, &empty{})
}

// serve lasts until the socket is gone: a kubelet that starts again removes it, and forgets us.
func (p plugin) serve() error {
	if _, err := os.Stat(device); err != nil {
		return err
	}
	os.Remove(folder + endpoint)
	listener, err := net.Listen("unix", folder+endpoint)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	server.RegisterService(&service, p)
	go server.Serve(listener)
	defer server.Stop()
	if err := register(); err != nil {
		return fmt.Errorf("cannot register with the kubelet: %w", err)
	}
	log.Printf("offering %d of %s", p.count, resource)
	for err == nil {
		time.Sleep(time.Second)
		_, err = os.Stat(folder + endpoint)
	}
	return err
}

func main() {
	count := flag.Int("count", 1000, "how many pods on this node may have "+device)
	flag.Parse()
	for {
		log.Print(plugin{*count}.serve())
		time.Sleep(time.Second)
	}
}
