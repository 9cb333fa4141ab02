import { definedServices, type ServiceHandlers } from '../../workers/context/host-service.js';
import type { ServiceAddress } from '../../workers/context/uplink.js';
import { importModule } from '../../workers/task/loader.js';
import type { Service, ServiceFinder } from './call/service-calls.js';
import type { Storage } from './storage.js';

/** One supervisor's host services, each made on its first call and disposed of with the rest of `storage`. */
export class HostServices implements ServiceFinder {
  constructor(private readonly storage: Storage) {}

  async find({ name, module }: ServiceAddress): Promise<Service> {
    // Only a worker may have imported it so far.
    if (!definedServices.has(name)) await importModule(module);
    const { create, grace } = definedServices.get(name)!;
    const dispose = (handlers: ServiceHandlers): unknown => handlers[Symbol.asyncDispose]?.();
    return { handlers: this.storage.get(`service ${name}`, create, dispose), grace };
  }
}
