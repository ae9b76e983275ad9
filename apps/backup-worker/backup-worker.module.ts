import { Module } from '@nestjs/common';
import { ContentsService } from './contents.service';
import { Dispatcher } from './dispatcher';
import { Peers } from './peers';
import { PeersController } from './peers.controller';
import { Stores } from './stores';

@Module({ controllers: [PeersController], providers: [ContentsService, Dispatcher, Peers, Stores] })
export class BackupWorkerModule {}
