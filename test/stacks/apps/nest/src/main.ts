import 'reflect-metadata';
import { Controller, Get, Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { createSupervisor, type Supervisor } from 'overtree';
import { price, spin } from './tasks';

const SUPERVISOR = Symbol('supervisor');

@Controller()
class PriceController {
  constructor(@Inject(SUPERVISOR) private readonly sup: Supervisor) {}

  @Get()
  async get() {
    const onThread = await this.sup.run(price, 10, { isolation: 'thread' });
    const inProcess = await this.sup.run(price, 10, { isolation: 'process' });
    return [onThread, inProcess, (await this.sup.spawn(spin).outcome).status];
  }
}

@Module({
  controllers: [PriceController],
  providers: [{ provide: SUPERVISOR, useFactory: () => createSupervisor() }],
})
class AppModule implements OnApplicationShutdown {
  constructor(@Inject(SUPERVISOR) private readonly sup: Supervisor) {}

  async onApplicationShutdown() {
    await this.sup.stop();
    console.log(this.sup.health().state);
  }
}

async function main() {
  const app = await NestFactory.create(AppModule, { logger: false });
  await app.enableShutdownHooks().listen(0, '127.0.0.1');
  console.log(await app.getUrl());
}

void main();
