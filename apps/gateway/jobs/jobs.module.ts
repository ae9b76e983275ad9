@Module({ controllers: [JobsController], providers: [GatewayJobs, JobWaits], exports: [GatewayJobs, JobWaits] })
export class JobsModule {}
