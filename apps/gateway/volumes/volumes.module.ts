@Module({ imports: [JobsModule], controllers: [PoolsController, VolumesController], providers: [UnownedDisks] })
export class VolumesModule {}
